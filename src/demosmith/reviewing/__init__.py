"""The local web app in which a person watches episodes, and excludes, trims and rewords them."""
