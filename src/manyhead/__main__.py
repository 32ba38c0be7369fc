from manyhead.cli.app import main

main()
