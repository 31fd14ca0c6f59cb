"""Changing a catalog in numbered generations: plan, activate, audit and roll back."""
