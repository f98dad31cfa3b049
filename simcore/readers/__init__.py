"""Files, tables and matrices in; a Network out."""
