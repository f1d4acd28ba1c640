from gainsafe.cli import main

main()
