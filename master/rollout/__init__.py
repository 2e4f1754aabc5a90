"""Playing games with a roster for each team, and keeping the steps. Start reading at `collector.py`."""
