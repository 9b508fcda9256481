// Command pluginhost checks rpc/ against Go's own encoding/gob and net/rpc.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

const usage = `usage:
  pluginhost vectors write|check FILE
  pluginhost flags PLUGIN
  pluginhost lifecycle -store DIR [-name NAME] [-heartbeat 5s] PLUGIN [flag=value ...]`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 3 && args[0] == "vectors" && args[1] == "write":
		return os.WriteFile(args[2], vectorFile(), 0o644)
	case len(args) == 3 && args[0] == "vectors" && args[1] == "check":
		return checkVectors(args[2])
	case len(args) == 2 && args[0] == "flags":
		return printFlags(args[1])
	case len(args) > 1 && args[0] == "lifecycle":
		return lifecycle(args[1:])
	}
	return errors.New(usage)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func asJSON(value any) []byte {
	return append(must(json.MarshalIndent(value, "", "  ")), '\n')
}
