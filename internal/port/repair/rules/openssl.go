package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// getters maps each structure that OpenSSL has hidden to the functions that read its fields.
var getters = map[string]map[string]string{
	"BIO":            {"num_read": "BIO_number_read", "num_write": "BIO_number_written"},
	"DH":             {"p": "DH_get0_p", "g": "DH_get0_g", "pub_key": "DH_get0_pub_key", "priv_key": "DH_get0_priv_key"},
	"DSA":            {"p": "DSA_get0_p", "q": "DSA_get0_q", "g": "DSA_get0_g", "pub_key": "DSA_get0_pub_key", "priv_key": "DSA_get0_priv_key"},
	"RSA":            {"n": "RSA_get0_n", "e": "RSA_get0_e", "d": "RSA_get0_d", "p": "RSA_get0_p", "q": "RSA_get0_q"},
	"EVP_PKEY":       {"type": "EVP_PKEY_base_id", "pkey.rsa": "EVP_PKEY_get0_RSA", "pkey.dsa": "EVP_PKEY_get0_DSA"},
	"EVP_MD":         {"md_size": "EVP_MD_size"},
	"EVP_CIPHER":     {"key_len": "EVP_CIPHER_key_length", "iv_len": "EVP_CIPHER_iv_length", "block_size": "EVP_CIPHER_block_size"},
	"X509_EXTENSION": {"value": "X509_EXTENSION_get_data", "object": "X509_EXTENSION_get_object"},
	"X509_STORE_CTX": {"error": "X509_STORE_CTX_get_error", "error_depth": "X509_STORE_CTX_get_error_depth", "current_cert": "X509_STORE_CTX_get_current_cert"},
}

var (
	hiddenField = regexp.MustCompile(`(?m)^(\S+?):(\d+):(\d+): error: invalid use of incomplete type(?:def)? '(?:const )?(\w+)'`)
	fieldUse    = regexp.MustCompile(operand + `->((?:pkey\.)?\w+)$`)
	fieldName   = regexp.MustCompile(`^->(?:pkey\.)?\w+`)
)

// useGetters reads hidden fields through functions. Code that writes to one still does not compile.
func (d *draft) useGetters() *draft {
	// From the end, so that the columns before keep their numbers.
	for _, use := range slices.Backward(hiddenField.FindAllStringSubmatch(d.from.errors, 200)) {
		d.editSites(d.from.siteAt(use[1], use[2], ""), func(source *cSource, at int, _ site) {
			line := source.lines[at]
			column, _ := strconv.Atoi(use[3]) // it is digits
			arrow := offsetOfColumn(line, column)
			end := arrow + len(fieldName.FindString(line[arrow:]))
			if match := fieldUse.FindStringSubmatch(line[:end]); end > arrow && match != nil && getters[use[4]][match[2]] != "" {
				source.lines[at] = strings.TrimSuffix(line[:end], match[0]) + getters[use[4]][match[2]] + "(" + match[1] + ")" + line[end:]
			}
		})
	}
	return d
}

// offsetOfColumn counts as GCC does: from 1, with a tab stop every eight.
func offsetOfColumn(line string, column int) int {
	passed := 0
	for offset, r := range line {
		if passed++; passed >= column {
			return offset
		}
		if r == '\t' {
			passed = (passed + 7) / 8 * 8
		}
	}
	return len(line)
}

var (
	unsizedContext = regexp.MustCompile(`storage size of '\w+' isn't known|aggregate '\w+_CTX \w+' has incomplete type`)
	localContext   = regexp.MustCompile(`^(\s+)(EVP_MD_CTX|EVP_CIPHER_CTX|HMAC_CTX)\s+(\w+)\s*;`)
	oldContextCall = regexp.MustCompile(`\b(?:(HMAC_CTX)_init|(EVP_MD_CTX|EVP_CIPHER_CTX|HMAC_CTX)_cleanup)\b`)
)

// allocateContexts moves a function's digest or cipher context to the heap, until the end of its block.
func (d *draft) allocateContexts() *draft {
	return d.editSites(d.from.sites(unsizedContext), func(source *cSource, at int, _ site) {
		match := localContext.FindStringSubmatch(source.lines[at])
		if match == nil {
			return
		}
		indent, kind, name := match[1], match[2], match[3]
		body := source.lines[at+1:]
		body = body[:max(0, slices.IndexFunc(body, func(line string) bool { return strings.HasPrefix(line, "}") }))]
		address, mention := regexp.MustCompile(`([(,=]\s*)&\s*`+name+`\b`), regexp.MustCompile(`\b`+name+`\b`)
		// Any other use, such as sizeof, would come to mean the pointer.
		if len(body) == 0 || mention.MatchString(address.ReplaceAllString(blankLiterals(strings.Join(body, "")), "")) {
			return
		}
		for i, line := range body {
			body[i] = oldContextCall.ReplaceAllString(address.ReplaceAllString(line, "${1}"+name), "${1}${2}_reset")
		}
		source.lines[at] = indent + kind + " *" + name + " __attribute__((cleanup(release_" + kind + "))) = " + kind + "_new();" + source.lines[at][len(match[0]):]
		release := "static void release_" + kind + "(" + kind + " **context) { " + kind + "_free(*context); }\n"
		for above := at; above >= 0 && !strings.Contains(source.String(), release); above-- {
			if line := strings.TrimSpace(source.lines[above]); includeLine.MatchString(line) || line == "}" && source.lines[above][0] == '}' {
				source.lines[above] += release
			}
		}
	})
}
