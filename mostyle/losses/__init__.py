"""How far features are from the photo's and from a painting's."""
