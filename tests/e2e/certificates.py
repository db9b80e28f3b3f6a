"""A certificate authority of a test's own."""

import subprocess


class Authority:
    """Keeps NAME.pem and NAME.key in its folder, for itself and for each certificate that it issues."""

    def __init__(self, folder, name="ca"):
        self.folder = folder
        self.pem, self._key = self._make(name)

    def _make(self, name, *more):
        pem, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        kind = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes")
        command = ["openssl", "req", "-x509", *kind, "-subj", f"/CN={name}", "-out", pem, "-keyout", key]
        subprocess.run([*command, *more], check=True, capture_output=True)
        return pem, key

    def issue(self, name, hosts="IP:127.0.0.1"):
        """Returns the paths of the certificate and of its key. With `hosts` None, it names no host."""
        names = ("-addext", f"subjectAltName={hosts}") if hosts else ()
        signing = ("-CA", self.pem, "-CAkey", self._key)
        return self._make(name, *signing, "-addext", "basicConstraints=CA:FALSE", *names)
