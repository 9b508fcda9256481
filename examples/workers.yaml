# yaml-language-server: $schema=../schema/pool.schema.json
name: workers
min: 1
max: 10
size: 2
machine:
  location: de/fra
  cores: 4
  ram: 8192
  diskType: SSD
  additionalDisks: ["HDD:100"]
