"""The study of Ridge and Kudenko (2007): surfaces in the parameters and the instances' features."""
