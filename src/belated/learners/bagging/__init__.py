"""OB, OOB and ODaSC: online bagging of Hoeffding trees."""
