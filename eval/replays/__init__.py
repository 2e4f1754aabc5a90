"""Episodes kept with all that lay behind each move, and the pictures and files made from them."""
