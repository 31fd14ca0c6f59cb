"""What an operator does to jobs: cancelling and retrying, one or many."""
