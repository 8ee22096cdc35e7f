"""A saved model in use: has the population moved, why, and would a refit help?"""
