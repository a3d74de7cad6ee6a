"""What both apps need, once. Nothing here imports torch until it is called."""
