"""The methods of Gunawan, Lau and Lindawati (2011), written as scripts that yield batches."""
