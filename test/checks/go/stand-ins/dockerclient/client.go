// Package dockerclient lets libmachine's Swarm setup and its query for Docker's version compile.
// Every call fails, so no test can pass by relying on it.
package dockerclient

import (
	"crypto/tls"
	"errors"
)

var errStandIn = errors.New("this host is built without libmachine's Docker client")

type (
	DockerClient  struct{}
	AuthConfig    struct{}
	Version       struct{ Version string }
	PortBinding   struct{ HostIp, HostPort string }
	RestartPolicy struct {
		Name              string
		MaximumRetryCount int
	}
	HostConfig struct {
		RestartPolicy RestartPolicy
		Binds         []string
		PortBindings  map[string][]PortBinding
	}
	ContainerConfig struct {
		Image        string
		Env, Cmd     []string
		ExposedPorts map[string]struct{}
		HostConfig   HostConfig
	}
)

func NewDockerClient(string, *tls.Config) (*DockerClient, error) { return nil, errStandIn }

func (*DockerClient) Version() (*Version, error)               { return nil, errStandIn }
func (*DockerClient) PullImage(string, *AuthConfig) error      { return errStandIn }
func (*DockerClient) StartContainer(string, *HostConfig) error { return errStandIn }
func (*DockerClient) CreateContainer(*ContainerConfig, string, *AuthConfig) (string, error) {
	return "", errStandIn
}
