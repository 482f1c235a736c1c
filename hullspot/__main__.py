"""python -m hullspot"""

from hullspot.cli import main

main()
