// Package released tests that today's Portyard keeps the promises of the first release: its records, messages,
// commands, flags, JSON output, routes and stored state.
//
// The release wrote every file in testdata. Never edit one to make a test pass: mend the code. To guard more,
// extend a table here and run `make goldens`, which runs these tests with -update in a checkout of the release.
package released
