"""Results for people: the text summary and the HTML report, which say the same things."""
