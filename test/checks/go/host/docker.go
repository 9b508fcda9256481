package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/docker/machine/libmachine/cert"
	"github.com/docker/machine/libmachine/host"
)

// dockerVersion asks the daemon at the driver's URL, with the certificates in the store.
func dockerVersion(machine *host.Host) (string, error) {
	url, err := machine.URL()
	if err != nil {
		return "", err
	}
	config, err := cert.ReadTLSConfig(url, machine.AuthOptions())
	if err != nil {
		return "", err
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: time.Minute}
	response, err := client.Get(strings.Replace(url, "tcp://", "https://", 1) + "/version")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("Docker answered %s", response.Status)
	}
	var reply struct{ Version string }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Version, err
}
