package main

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

// The types that libmachine puts inside interfaces. Gob matches them by registered name and field names.
type (
	StringFlag struct{ Name, Usage, EnvVar, Value string }
	BoolFlag   struct{ Name, Usage, EnvVar string }
	IntFlag    struct {
		Name, Usage, EnvVar string
		Value               int
	}
	StringSliceFlag struct {
		Name, Usage, EnvVar string
		Value               []string
	}
	RPCFlags struct{ Values map[string]any }
)

var registered = map[string]any{
	"*mcnflag.StringFlag":      &StringFlag{},
	"*mcnflag.BoolFlag":        &BoolFlag{},
	"*mcnflag.IntFlag":         &IntFlag{},
	"*mcnflag.StringSliceFlag": &StringSliceFlag{},
	"*rpcdriver.RPCFlags":      &RPCFlags{},
}

func init() {
	for name, value := range registered {
		gob.RegisterName(name, value)
	}
}

var none = struct{}{}

// plugin is one running plugin process and the connection to it.
type plugin struct {
	process    *exec.Cmd
	client     *rpc.Client
	heartbeats atomic.Int64 // answered so far
	progress   chan []string
}

func startPlugin(path string, heartbeat time.Duration) (*plugin, error) {
	p := &plugin{process: exec.Command(path), progress: make(chan []string, 1)}
	p.process.Env = append(os.Environ(), "MACHINE_PLUGIN_TOKEN=42")
	p.process.Stderr = os.Stderr
	lines := bufio.NewScanner(must(p.process.StdoutPipe()))
	if err := p.process.Start(); err != nil {
		return nil, err
	}
	if err := p.connect(lines); err != nil {
		p.process.Process.Kill()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	go func() {
		var progress []string
		for lines.Scan() {
			progress = append(progress, lines.Text())
		}
		p.progress <- progress
	}()
	go func() {
		for time.Sleep(heartbeat); p.call("Heartbeat", none, nil) == nil; time.Sleep(heartbeat) {
			p.heartbeats.Add(1)
		}
	}()
	return p, nil
}

func (p *plugin) connect(lines *bufio.Scanner) (err error) {
	defer time.AfterFunc(10*time.Second, func() { p.process.Process.Kill() }).Stop()
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "127.0.0.1:") {
		return fmt.Errorf("the first line is %q, not a loopback address", lines.Text())
	}
	if p.client, err = rpc.DialHTTP("tcp", lines.Text()); err != nil {
		return err
	}
	var version int
	if err = p.call("GetVersion", none, &version); err == nil && version != 1 {
		return fmt.Errorf("API version %d, not 1", version)
	}
	return err
}

func (p *plugin) call(method string, argument, reply any) error {
	return p.client.Call("RPCServerDriver."+method, argument, reply)
}

// ending is how a plugin process took its Close.
type ending struct {
	Progress   []string `json:"progress"`
	CloseError string   `json:"closeError,omitempty"`
	ExitCode   int      `json:"exitCode"`
}

// close keeps the connection open, as the real hosts do: the plugin has to exit because it was told to.
func (p *plugin) close() (end ending) {
	defer time.AfterFunc(30*time.Second, func() { p.process.Process.Kill() }).Stop()
	if err := p.call("Close", none, nil); err != nil {
		end.CloseError = err.Error()
	}
	end.Progress = <-p.progress
	p.process.Wait()
	end.ExitCode = p.process.ProcessState.ExitCode()
	return end
}

// declaredFlag has the shape of Flag in rpc/driver.ts.
type declaredFlag struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Usage   string `json:"usage"`
	EnvVar  string `json:"envVar"`
	Default any    `json:"default,omitempty"`
}

func (p *plugin) flags() (flags []declaredFlag, err error) {
	var received []any
	if err := p.call("GetCreateFlags", none, &received); err != nil {
		return nil, err
	}
	for _, each := range received {
		switch f := each.(type) {
		case *StringFlag:
			flags = append(flags, declaredFlag{"string", f.Name, f.Usage, f.EnvVar, f.Value})
		case *IntFlag:
			flags = append(flags, declaredFlag{"int", f.Name, f.Usage, f.EnvVar, f.Value})
		case *BoolFlag:
			flags = append(flags, declaredFlag{"bool", f.Name, f.Usage, f.EnvVar, nil})
		case *StringSliceFlag:
			flags = append(flags, declaredFlag{"stringSlice", f.Name, f.Usage, f.EnvVar, append([]string{}, f.Value...)})
		default:
			return nil, fmt.Errorf("%T is not a flag", each)
		}
	}
	return flags, nil
}

func printFlags(path string) error {
	p, err := startPlugin(path, 5*time.Second)
	if err != nil {
		return err
	}
	defer p.close()
	flags, err := p.flags()
	if err == nil {
		_, err = os.Stdout.Write(asJSON(flags))
	}
	return err
}
