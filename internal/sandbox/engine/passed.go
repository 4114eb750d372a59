package engine

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	proxyVariables = strings.Fields("http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY")
	goVariables    = strings.Fields("GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE")
	// bundleVariables name the CA bundle to OpenSSL, Go, curl, git, Cargo and pip.
	bundleVariables = strings.Fields("SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO REQUESTS_CA_BUNDLE PIP_CERT")

	// A password may hold any character, so everything up to an address's last @ goes.
	credentials = regexp.MustCompile(`^(\w+://)?.*@`)
	nextAddress = regexp.MustCompile(`[,|]\w+://`)
)

// passedEnv returns the only settings of the node that reach a container, without their credentials.
func passedEnv(getenv func(string) string) []string {
	env := []string{"GOTOOLCHAIN=local"}
	for _, name := range slices.Concat(proxyVariables, goVariables) {
		value := getenv(name)
		if value == "" && !strings.HasPrefix(name, "GO") {
			// apt reads only the lower-case names.
			value = getenv(strings.ToUpper(name))
		}
		if value != "" {
			env = append(env, name+"="+withoutCredentials(value))
		}
	}
	return env
}

// withoutCredentials strips user names and passwords from a list of addresses.
func withoutCredentials(list string) string {
	var clean strings.Builder
	for {
		next := nextAddress.FindStringIndex(list)
		if next == nil {
			return clean.String() + credentials.ReplaceAllString(list, "$1")
		}
		clean.WriteString(credentials.ReplaceAllString(list[:next[0]], "$1") + list[next[0]:next[0]+1])
		list = list[next[0]+1:]
	}
}

// copyCertificates copies the host's CA bundle into dir, without any key that shares its file.
// It returns the copy's path, or "" if the host has none.
func copyCertificates(dir string) (string, error) {
	var certificates bytes.Buffer
	for _, path := range []string{cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt"), "/etc/pki/tls/certs/ca-bundle.crt"} {
		rest, _ := os.ReadFile(path) // without a bundle, the image's own serves
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates.Write(pem.EncodeToMemory(block))
			}
		}
	}
	if certificates.Len() == 0 {
		return "", nil
	}
	path := filepath.Join(dir, "ca-certificates.crt")
	return path, os.WriteFile(path, certificates.Bytes(), 0o644)
}
