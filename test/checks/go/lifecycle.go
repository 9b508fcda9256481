package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

type observation struct {
	Method string `json:"method"`
	Result any    `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// report is what lifecycle prints. It leaves out the config, which holds credentials.
type report struct {
	Calls                  []observation `json:"calls"`
	HeartbeatsDuringCreate int64         `json:"heartbeatsDuringCreate"`
	Processes              []ending      `json:"processes"`
}

// machine is one run through a machine's life.
type machine struct {
	report
	name, store, executable string
	heartbeat               time.Duration
	saved                   []byte // the config as the host last saved it
}

// lifecycle fails when a call that changes something fails. A getter's error is only reported.
func lifecycle(args []string) error {
	var m machine
	options := flag.NewFlagSet("lifecycle", flag.ExitOnError)
	options.StringVar(&m.store, "store", "", "the host's storage path")
	options.StringVar(&m.name, "name", "web1", "the machine's name")
	options.DurationVar(&m.heartbeat, "heartbeat", 5*time.Second, "time between heartbeats")
	options.Parse(args)
	if m.store == "" || options.NArg() == 0 {
		return errors.New(usage)
	}
	if _, err := os.Stat(m.folder()); err == nil {
		return fmt.Errorf("%s already exists", m.folder())
	}
	m.executable = options.Arg(0)

	blank := asJSON(map[string]any{"MachineName": m.name, "StorePath": m.store, "IPAddress": "", "SSHPort": 0})
	err := m.withPlugin(blank, func(p *plugin) error {
		if err := m.create(p, options.Args()[1:]); err != nil {
			return err
		}
		return m.operate(p)
	})
	// After a failed Create this is the config from before it, which is all that a real host has.
	if m.saved != nil {
		err = errors.Join(err, m.withPlugin(m.saved, m.remove))
	}
	os.Stdout.Write(asJSON(m.report))
	return err
}

func (m *machine) folder() string { return filepath.Join(m.store, "machines", m.name) }

func (m *machine) withPlugin(config []byte, work func(*plugin) error) error {
	p, err := startPlugin(m.executable, m.heartbeat)
	if err != nil {
		return err
	}
	defer func() { m.Processes = append(m.Processes, p.close()) }()
	if err := m.observe(p, "SetConfigRaw", config, nil); err != nil {
		return err
	}
	return work(p)
}

func (m *machine) observe(p *plugin, method string, argument, reply any) error {
	if err := p.call(method, argument, reply); err != nil {
		m.Calls = append(m.Calls, observation{Method: method, Error: err.Error()})
		return fmt.Errorf("%s: %w", method, err)
	}
	m.Calls = append(m.Calls, observation{Method: method, Result: reply})
	return nil
}

func (m *machine) save(p *plugin) error {
	var config []byte
	var driverName string
	if err := errors.Join(p.call("GetConfigRaw", none, &config), p.call("DriverName", none, &driverName)); err != nil {
		return err
	}
	m.saved = config
	if err := os.MkdirAll(m.folder(), 0o700); err != nil {
		return err
	}
	host := map[string]any{"ConfigVersion": 3, "Name": m.name, "DriverName": driverName, "Driver": json.RawMessage(config)}
	return os.WriteFile(filepath.Join(m.folder(), "config.json"), asJSON(host), 0o600)
}

func (m *machine) create(p *plugin, assignments []string) error {
	declared, err := p.flags()
	if err != nil {
		return err
	}
	values, err := flagValues(declared, assignments)
	if err != nil {
		return err
	}
	var options any = &RPCFlags{values}
	if err := m.observe(p, "SetConfigFromFlags", &options, nil); err != nil {
		return err
	}
	if err := m.observe(p, "PreCreateCheck", none, nil); err != nil {
		return err
	}
	if err := m.save(p); err != nil {
		return err
	}
	before := p.heartbeats.Load()
	err = m.observe(p, "Create", none, nil)
	m.HeartbeatsDuringCreate = p.heartbeats.Load() - before
	if err != nil {
		return err
	}
	return m.save(p)
}

func (m *machine) operate(p *plugin) error {
	for _, getter := range strings.Fields("DriverName GetMachineName GetIP GetIPv6 GetURL GetSSHHostname GetSSHUsername GetSSHKeyPath") {
		m.observe(p, getter, none, new(string))
	}
	m.observe(p, "GetSSHPort", none, new(int))
	m.observe(p, "GetState", none, new(int))
	for _, power := range []string{"Stop", "Start", "Restart", "Kill"} {
		if err := m.observe(p, power, none, nil); err != nil {
			return err
		}
		m.observe(p, "GetState", none, new(int))
		m.observe(p, "GetURL", none, new(string))
	}
	return m.save(p)
}

func (m *machine) remove(p *plugin) error {
	if err := m.observe(p, "Remove", none, nil); err != nil {
		return err
	}
	return os.RemoveAll(m.folder())
}

// flagValues gives every declared flag a value, beside some of the host's own. Repeat a slice flag to add to it.
func flagValues(declared []declaredFlag, assignments []string) (map[string]any, error) {
	values := map[string]any{"swarm-master": false, "swarm-host": "", "engine-opt": nil}
	for _, f := range declared {
		values[f.Name] = f.Default
		if f.Type == "bool" {
			values[f.Name] = false
		}
	}
	lists := map[string][]string{}
	for _, assignment := range assignments {
		name, text, _ := strings.Cut(assignment, "=")
		index := slices.IndexFunc(declared, func(f declaredFlag) bool { return f.Name == name })
		if index < 0 {
			return nil, fmt.Errorf("the plugin has no flag %q", name)
		}
		var err error
		switch declared[index].Type {
		case "string":
			values[name] = text
		case "int":
			values[name], err = strconv.Atoi(text)
		case "bool":
			values[name], err = strconv.ParseBool(text)
		case "stringSlice":
			lists[name] = append(lists[name], text)
			values[name] = lists[name]
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return values, nil
}
