"""Each format renders the blocks of a document, and adds nothing to them."""
