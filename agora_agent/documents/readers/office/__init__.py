"""What the readers of documents, workbooks, slides and e-mail share."""
