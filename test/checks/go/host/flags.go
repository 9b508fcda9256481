package main

import (
	"flag"
	"fmt"
	"os"
	"strings"

	rpcdriver "github.com/docker/machine/libmachine/drivers/rpc"
	"github.com/docker/machine/libmachine/mcnflag"
)

// listFlag collects the values of a repeated flag.
type listFlag struct{ given, fallback []string }

func (list *listFlag) String() string { return strings.Join(list.given, ",") }

func (list *listFlag) Set(value string) error {
	list.given = append(list.given, value)
	return nil
}

func (list *listFlag) Get() any {
	if list.given == nil {
		return list.fallback
	}
	return list.given
}

// addDriverFlags declares the plugin's flags. A flag that is not a list takes its default from its variable, if set.
func addDriverFlags(flags *flag.FlagSet, declared []mcnflag.Flag) error {
	for _, each := range declared {
		var variable string
		switch each := each.(type) {
		case *mcnflag.StringFlag:
			flags.String(each.Name, each.Value, each.Usage)
			variable = each.EnvVar
		case *mcnflag.IntFlag:
			flags.Int(each.Name, each.Value, each.Usage)
			variable = each.EnvVar
		case *mcnflag.BoolFlag:
			flags.Bool(each.Name, false, each.Usage)
			variable = each.EnvVar
		case *mcnflag.StringSliceFlag:
			flags.Var(&listFlag{fallback: each.Value}, each.Name, each.Usage)
		default:
			return fmt.Errorf("the plugin declares a flag of type %T", each)
		}
		if value := os.Getenv(variable); value != "" {
			if err := flags.Set(each.String(), value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// flagValues holds the host's own flags too: docker-machine sends the plugin all of them.
func flagValues(flags *flag.FlagSet) rpcdriver.RPCFlags {
	values := map[string]any{"swarm-master": false, "swarm-host": "tcp://0.0.0.0:3376", "swarm-discovery": ""}
	flags.VisitAll(func(each *flag.Flag) { values[each.Name] = each.Value.(flag.Getter).Get() })
	return rpcdriver.RPCFlags{Values: values}
}
