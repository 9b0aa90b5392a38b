description: The history from which the example's data was simulated.
time_units: generations
demes:
  - name: ancestral
    epochs:
      - {start_size: 8000, end_time: 5000}
  - name: North
    ancestors: [ancestral]
    epochs:
      - {start_size: 15000}
  - name: South
    ancestors: [ancestral]
    epochs:
      - {start_size: 4000}
migrations:
  - {source: North, dest: South, rate: 2.0e-4}
  - {source: South, dest: North, rate: 5.0e-5}
