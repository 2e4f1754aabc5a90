"""Who meets whom: matchmakers, pools of past players, and the tables that rate them."""
