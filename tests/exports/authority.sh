# A timestamp authority made of openssl, in the current folder.

# certificate NAME ISSUER rsa|P-256|P-384 DAYS EXTENSIONS
certificate() {
    case $3 in rsa) key=rsa:2048 ;; *) key="ec -pkeyopt ec_paramgen_curve:$3" ;; esac
    [ $1 = $2 ] && issuer="-key $1.key" || issuer="-CA $2.pem -CAkey $2.key"
    openssl req -new -newkey $key -nodes -keyout $1.key -subj "/O=Test/CN=$1" -out $1.csr 2>/dev/null
    printf '%s\n' $5 > $1.ext
    $CLOCK openssl x509 -req -in $1.csr $issuer -days $4 -extfile $1.ext -out $1.pem 2>/dev/null
}
CA='basicConstraints=critical,CA:TRUE keyUsage=keyCertSign'
TSA='extendedKeyUsage=critical,timeStamping'

# reply SIGNER [OPTIONS] < query > reply. It includes middle.pem, if there is one.
reply() {
    signer=$1; shift
    cat > tsa.cnf <<END
[tsa]
default_tsa = one
[one]
serial = serial
default_policy = 1.2.3.4
digests = ${ACCEPTS:-sha256}
signer_digest = ${DIGEST:-sha256}
ess_cert_id_alg = ${CERT_ID:-sha256}
clock_precision_digits = 3
accuracy = secs:1
END
    [ ! -e middle.pem ] || set -- -chain middle.pem "$@"
    cat > query
    $CLOCK openssl ts -reply -config tsa.cnf -queryfile query -signer $signer.pem -inkey $signer.key "$@" 2>/dev/null
}
