"""Telling Sirius's agents that the templates have changed."""
