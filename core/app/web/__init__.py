"""What both pages need."""
