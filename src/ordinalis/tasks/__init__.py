"""One folder for each kind of question. No task imports another."""
