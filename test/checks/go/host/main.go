// Command host is a small docker-machine for tests. libmachine v0.16.2 starts the plugin, calls it, keeps the store
// and provisions Docker over SSH. Tests build and run it through ../libmachine.ts.
//
//	host create NAME --store DIR [--engine-install-url URL|none] [--engine-storage-driver NAME] [driver flags]
//	host start|stop|restart|kill|provision|rm NAME --store DIR
//	host status|ip|url NAME --store DIR
//	host docker-version NAME --store DIR    asks Docker over TLS, with the store's client certificate
//	host ssh NAME --store DIR -- COMMAND    prints the command's output
//
// Every command also takes --debug, and --native-ssh for Go's SSH client in place of the one on PATH.
// The plugin is docker-machine-driver-$MACHINE_DRIVER on PATH, and ionoscloud is the default.
// The install URL is none by default: the guest must have Docker, and nothing is downloaded to install it.
//
// Do not import docker-machine's commands package or libmachine/crashreport: they report failures to a third party.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/machine/libmachine"
	"github.com/docker/machine/libmachine/host"
	"github.com/docker/machine/libmachine/log"
	"github.com/docker/machine/libmachine/ssh"
)

// actions change a machine, so the host saves its config afterwards.
var actions = map[string]func(*host.Host) error{
	"start":     (*host.Host).Start,
	"stop":      (*host.Host).Stop,
	"restart":   (*host.Host).Restart,
	"kill":      (*host.Host).Kill,
	"provision": (*host.Host).Provision,
}

// queries give a line to print.
var queries = map[string]func(*host.Host) (string, error){
	"ip":             func(machine *host.Host) (string, error) { return machine.Driver.GetIP() },
	"url":            (*host.Host).URL,
	"docker-version": dockerVersion,
	"status": func(machine *host.Host) (string, error) {
		state, err := machine.Driver.GetState()
		return state.String(), err
	},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 || !host.ValidateHostName(args[1]) {
		return errors.New("usage: host COMMAND NAME --store DIR [flags]")
	}
	command, name, rest := args[0], args[1], args[2:]
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	// The list of flags would show their defaults, and a token from the environment is one.
	flags.Usage = func() {}
	if command == "create" {
		return create(name, flags, rest)
	}

	client, err := openStore(flags, rest)
	if err != nil {
		return err
	}
	defer client.Close()
	machine, err := client.Load(name)
	if err != nil {
		return err
	}

	switch {
	case actions[command] != nil:
		if err := actions[command](machine); err != nil {
			return err
		}
		return client.Save(machine)
	case queries[command] != nil:
		answer, err := queries[command](machine)
		if err == nil {
			fmt.Println(answer)
		}
		return err
	case command == "ssh":
		output, err := machine.RunSSHCommand(strings.Join(flags.Args(), " "))
		fmt.Print(output)
		return err
	case command == "rm":
		if err := machine.Driver.Remove(); err != nil {
			return err
		}
		return client.Remove(name)
	}
	return fmt.Errorf("unknown command %q", command)
}

// openStore adds the flags that every command takes, and parses the arguments.
func openStore(flags *flag.FlagSet, args []string) (*libmachine.Client, error) {
	store := flags.String("store", "", "")
	debug := flags.Bool("debug", false, "")
	nativeSSH := flags.Bool("native-ssh", false, "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 && flags.Name() != "ssh" {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if !filepath.IsAbs(*store) {
		return nil, errors.New("--store needs an absolute path")
	}
	log.SetDebug(*debug)
	if *nativeSSH {
		ssh.SetDefaultClient(ssh.Native)
	}
	return libmachine.NewClient(*store, filepath.Join(*store, "certs")), nil
}
