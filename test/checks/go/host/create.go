package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"

	"github.com/docker/machine/libmachine"
	"github.com/docker/machine/libmachine/drivers"
	"github.com/docker/machine/libmachine/host"
	"github.com/docker/machine/libmachine/mcnerror"
	"github.com/docker/machine/libmachine/mcnflag"
)

// This libmachine has no way to skip the installation: on a guest without Docker it pipes the URL into a shell.
const emptyInstallScript = "file:///dev/null"

func create(name string, flags *flag.FlagSet, args []string) error {
	declared, err := declaredFlags()
	if err != nil {
		return err
	}
	if err := addDriverFlags(flags, declared); err != nil {
		return err
	}
	installURL := flags.String("engine-install-url", "none", "")
	storageDriver := flags.String("engine-storage-driver", "", "")
	client, err := openStore(flags, args)
	if err != nil {
		return err
	}
	defer client.Close()
	if exists, err := client.Exists(name); err != nil || exists {
		return cmp.Or[error](err, mcnerror.ErrHostAlreadyExists{Name: name})
	}

	machine, err := newMachine(client, name)
	if err != nil {
		return err
	}
	auth, engine := machine.AuthOptions(), machine.HostOptions.EngineOptions
	auth.StorePath = filepath.Join(client.GetMachinesDir(), name)
	auth.ServerCertPath = filepath.Join(auth.StorePath, "server.pem")
	auth.ServerKeyPath = filepath.Join(auth.StorePath, "server-key.pem")
	engine.StorageDriver = *storageDriver
	engine.InstallURL = *installURL
	if *installURL == "none" {
		engine.InstallURL = emptyInstallScript
	}

	if err := machine.Driver.SetConfigFromFlags(flagValues(flags)); err != nil {
		return err
	}
	if err := client.Create(machine); err != nil {
		return err
	}
	return client.Save(machine)
}

// declaredFlags asks a plugin process of its own, as docker-machine does before it can parse its arguments.
func declaredFlags() ([]mcnflag.Flag, error) {
	client := libmachine.NewClient("", "")
	defer client.Close()
	machine, err := newMachine(client, "flag-lookup")
	if err != nil {
		return nil, err
	}
	return machine.Driver.GetCreateFlags(), nil
}

func newMachine(client *libmachine.Client, name string) (*host.Host, error) {
	config, err := json.Marshal(drivers.BaseDriver{MachineName: name, StorePath: client.Path})
	if err != nil {
		return nil, err
	}
	return client.NewHost(cmp.Or(os.Getenv("MACHINE_DRIVER"), "ionoscloud"), config)
}
