"""One public function for each command. It joins a job with its files and its report."""
