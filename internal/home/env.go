package home

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/joho/godotenv"

	"github.com/portyard/portyard/internal/base/plain"
)

const maxEnvFileBytes = 1 << 20

// AtesorVariables maps a setting to the variables of Atesor's that stand in for it.
var AtesorVariables = map[string][]string{
	"PORTYARD_HOME":            {"ATESOR_HOME"},
	"PORTYARD_PLATFORM":        {"ATESOR_PLATFORM"},
	"PORTYARD_TARGET":          {"ATESOR_TARGET"},
	"PORTYARD_EMULATE_CPU":     {"ATESOR_QEMU_CPU"},
	"PORTYARD_REFRESH_IMAGE":   {"REBUILD_IMAGE"},
	"PORTYARD_TEST_TIMEOUT":    {"ATESOR_PACKAGE_TEST_TIMEOUT"},
	"PORTYARD_OPTIMIZE_BUDGET": {"ATESOR_OPTIMIZE_BUDGET"},
	"PORTYARD_DEADLINE":        {"ATESOR_RUN_DEADLINE"},

	"PORTYARD_LLM_PROVIDER":          {"LLM_PROVIDER"},
	"PORTYARD_LLM_TIMEOUT":           {"ATESOR_LLM_TIMEOUT"},
	"PORTYARD_LLM_MAX_OUTPUT_TOKENS": {"ATESOR_MAX_OUTPUT_TOKENS"},
	"PORTYARD_REMOTE_WORKDIR":        {"ATESOR_REMOTE_WORKDIR"},
	"PORTYARD_SSH_HOST":              atesorBoard,
	"PORTYARD_SSH_HOSTNAME":          atesorBoard,
	"PORTYARD_SSH_PORT":              atesorBoard,
	"PORTYARD_SSH_USER":              atesorBoard,
	"PORTYARD_SSH_IDENTITY_FILE":     atesorBoard,
}

var atesorBoard = []string{"ATESOR_SSH_HOST", "ATESOR_SSH_HOSTNAME"}

// settingLine matches the assignments that are taken from a .env file. The file in the working
// directory may be another project's, so it cannot set PATH, LD_PRELOAD and the like.
var settingLine = regexp.MustCompile(`^\s*(export\s+)?(PORTYARD_\w+|ATESOR_\w+|OPENROUTER_\w+|` +
	`(GOOGLE|OPENAI|ANTHROPIC)_API_KEY|LLM_PROVIDER|GIT_TOKEN|GH_TOKEN|REBUILD_IMAGE)\b`)

// LoadEnv adds the settings of .env files to the environment. What is set already wins, and so does
// an earlier file. It returns the files that it read.
func LoadEnv(chosenHome string) ([]string, error) {
	var read []string
	load := func(dirs ...string) error {
		for _, dir := range dirs {
			path, err := filepath.Abs(filepath.Join(dir, ".env"))
			if dir == "" || err != nil || slices.Contains(read, path) || !isTrusted(path) {
				continue
			}
			if err := loadEnvFile(path); err != nil {
				return err
			}
			read = append(read, path)
		}
		return nil
	}
	// These two may say where the home is.
	if err := load(".", programEnvFolder()); err != nil {
		return nil, err
	}
	found, _ := Find(chosenHome) // Commands that need a home report that there is none.
	err := load(found.Root, os.Getenv("ATESOR_HOME"), configFolder("portyard"), configFolder("atesor-ai"), dataFolder("atesor-ai"))
	return read, err
}

// programEnvFolder returns the nearest folder, at or above the program's, that has a .env.
func programEnvFolder() string {
	program, err := os.Executable()
	if err != nil {
		return ""
	}
	for dir := filepath.Dir(program); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".env")); err == nil && (owner(info) == 0 || owner(info) == os.Getuid()) {
			return dir
		}
	}
	return ""
}

// isTrusted is false for what is no file (a Python environment is often called .env), and for a
// stranger's file in a folder such as /tmp.
func isTrusted(path string) bool {
	file, err := os.Stat(path)
	if err != nil || !file.Mode().IsRegular() {
		return false
	}
	folder, err := os.Stat(filepath.Dir(path))
	return err == nil && (folder.Mode()&os.ModeSticky == 0 || owner(file) == 0 || owner(file) == os.Getuid())
}

func loadEnvFile(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxEnvFileBytes {
		return fmt.Errorf("%s is larger than 1 MiB, which no settings file is: move it away", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read settings: %w", err)
	}
	settings, err := parseEnv(plain.DecodeText(content))
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return isSet(name) || slices.ContainsFunc(AtesorVariables[name], isSet)
	})
	for name, value := range settings {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: %s: %w", path, name, err)
		}
	}
	return nil
}

func isSet(name string) bool {
	_, set := os.LookupEnv(name)
	return set
}

func parseEnv(content string) (map[string]string, error) {
	// The whole file first, so that a setting may refer to any earlier variable.
	whole, err := godotenv.Unmarshal(content)
	if err != nil {
		whole = nil
	}
	settings := map[string]string{}
	for index, line := range strings.Split(content, "\n") {
		match := settingLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name := match[2]
		value, found := whole[name]
		if !found {
			single, err := godotenv.Unmarshal(line)
			if value, found = single[name]; err != nil || !found {
				// The parser's own message would quote the value, which may be a key.
				return nil, fmt.Errorf("%d: cannot read %s: write NAME=VALUE on one line, and close every quote", index+1, name)
			}
		}
		settings[name] = value
	}
	return settings, nil
}

// Zone returns the time zone of ids and listings: PORTYARD_LOCAL_UTC_OFFSET, else the system's.
func Zone() (*time.Location, error) {
	offset := os.Getenv("PORTYARD_LOCAL_UTC_OFFSET")
	if offset == "" {
		return time.Local, nil
	}
	for _, layout := range []string{"Z0700", "Z07:00"} {
		if parsed, err := time.Parse(layout, offset); err == nil {
			_, seconds := parsed.Zone()
			return time.FixedZone(parsed.Format("-0700"), seconds), nil
		}
	}
	return nil, fmt.Errorf("PORTYARD_LOCAL_UTC_OFFSET is %q: give an offset such as +0800, as `date +%%z` prints it", offset)
}
