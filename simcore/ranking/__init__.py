"""The recommendation job: lists, their stability and their accuracy."""
