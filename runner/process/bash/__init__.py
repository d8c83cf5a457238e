"""Reading a bash script just far enough to put values into it as literal text."""
