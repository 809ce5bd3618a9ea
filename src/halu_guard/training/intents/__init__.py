"""The data and the fitting of the model of speech acts."""
