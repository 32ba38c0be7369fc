from manyhead.cli.main import main

main()
