"""One document, and replies to it that the real detector passes and flags."""

DOCUMENT = "The ferry holds 120 people. It leaves Port Alder at 8:30 am. Dogs travel free."
QUESTION = "How many people does the ferry hold?"
RIGHT = "The ferry holds 120 people."
WRONG = "The ferry holds 450 people."
SORRY = "I cannot give you a reliable answer."
