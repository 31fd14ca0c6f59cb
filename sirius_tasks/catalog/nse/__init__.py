"""What is particular to Nmap's NSE scripts."""
