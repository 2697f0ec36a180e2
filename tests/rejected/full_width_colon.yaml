dtype：f16
