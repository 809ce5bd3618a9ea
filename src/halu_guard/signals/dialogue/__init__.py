"""Paper 2, served: does the newest turn look faulty, and of which kind?"""
