"""Where work runs (inline, on a thread or on Celery), and the lease that shows it is still running."""
