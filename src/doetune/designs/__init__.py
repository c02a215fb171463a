"""Experimental designs: which settings to run, chosen before any result is known."""
