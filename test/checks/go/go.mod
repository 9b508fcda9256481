module pluginhost

go 1.26.0

// libmachine has no go.mod, so the versions of what it imports are chosen here.
require (
	github.com/docker/docker v0.0.0
	github.com/docker/machine v0.16.2
	github.com/samalba/dockerclient v0.0.0
	golang.org/x/crypto v0.60.0
)

require (
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/term v0.48.0 // indirect
)

// libmachine needs these two only to compile its Swarm setup and its interactive shell, which no test runs.
replace (
	github.com/docker/docker => ./stand-ins/docker
	github.com/samalba/dockerclient => ./stand-ins/dockerclient
)
