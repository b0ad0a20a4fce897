from browsesafe_guard.cli import main

main()
