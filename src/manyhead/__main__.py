from manyhead.interfaces.cli import main

main()
