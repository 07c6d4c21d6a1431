"""A build and its dry run, from converting the sources to handing the items over for release."""
