"""The providers: what each takes and charges, their clients, their streams and their errors."""
