from driftfit.cli.main import main

raise SystemExit(main())
