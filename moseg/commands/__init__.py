"""One file for each thing that a user does. The command line and the page both call these."""
