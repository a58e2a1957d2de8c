from kerasgroup.runners.main import main

main()
