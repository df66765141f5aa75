"""What an answer rests on: the words, passages, patches or sounds, checked by deleting them."""
