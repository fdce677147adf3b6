"""Did the new run get worse than the base?"""
