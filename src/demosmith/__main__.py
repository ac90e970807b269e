from demosmith.cli.main import main

main()
